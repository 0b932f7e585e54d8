-- The rows of a statement of `models/bulk.py`. Told that there is one, the planner looks each up by
-- its key, and keeps that plan however many come and however the tables grow.
CREATE OR REPLACE FUNCTION each_of(items jsonb) RETURNS TABLE (item jsonb, place bigint)
LANGUAGE plpgsql IMMUTABLE ROWS 1 AS $$
BEGIN
    RETURN QUERY SELECT * FROM jsonb_array_elements(items) WITH ORDINALITY;
END $$;
