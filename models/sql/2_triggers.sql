-- Making a trigger locks its table, and a sale that is under way can deadlock with that. So one
-- that is already as wanted is left alone. Its comment remembers the statement that made it.
CREATE OR REPLACE PROCEDURE set_trigger(called text, moment text, books regclass[], action text)
LANGUAGE plpgsql AS $$
DECLARE
    book regclass;
    making text;
BEGIN
    FOREACH book IN ARRAY books LOOP
        making := format('CREATE OR REPLACE TRIGGER %I %s ON %s %s', called, moment, book, action);
        CONTINUE WHEN EXISTS (
            SELECT FROM pg_trigger t WHERE (tgrelid, tgname, tgenabled) = (book, called, 'O')
               AND obj_description(t.oid, 'pg_trigger') = making
        );
        EXECUTE making;
        EXECUTE format('COMMENT ON TRIGGER %I ON %s IS %L', called, book, making);
    END LOOP;
END $$;
