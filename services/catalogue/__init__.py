"""Products, dealers' tiers, coupons and price sheets."""
