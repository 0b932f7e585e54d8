"""What every subject uses: language, money, refusals, the shop's settings and safe HTTP."""
