"""Holds products, dealers' tiers, coupons and price sheets."""
