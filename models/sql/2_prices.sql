-- What a customer of this tier, or of none, pays for one code.
CREATE OR REPLACE FUNCTION price_for(p products, tier text, places int) RETURNS numeric
LANGUAGE sql STABLE AS $$
    SELECT coalesce(
        (SELECT own.price FROM tier_prices own WHERE own.product_id = p.id AND own.tier_id = tier),
        (SELECT least(p.price, round(p.price * (100 - t.percent_off) / 100, greatest(places, min_scale(p.price))))
         FROM tiers t WHERE t.id = tier),
        p.price
    )
$$;
