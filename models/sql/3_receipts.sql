-- Documents are read from the ledger, so a sale only notes that one awaits its number. What they name
-- and people can change is kept here, at the change, if a document was issued while it stood.

-- A ledger row is posted under its wallet's lock, which the change holds too. So each row is dated
-- either before `until` or after the change has committed.
CREATE OR REPLACE FUNCTION keep_former_buyer() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    since CONSTANT timestamptz := coalesce(
        (SELECT max(until) FROM former_buyers WHERE (tenant_id, customer_id) = (OLD.tenant_id, OLD.id)), '-infinity');
BEGIN
    IF NEW.anonymised_at IS NOT NULL THEN
        DELETE FROM former_buyers WHERE (tenant_id, customer_id) = (OLD.tenant_id, OLD.id);
    ELSIF EXISTS (SELECT FROM ledger WHERE (tenant_id, customer_id) = (OLD.tenant_id, OLD.id) AND posted_at >= since)
       OR EXISTS (SELECT FROM orders WHERE (tenant_id, customer_id) = (OLD.tenant_id, OLD.id) AND created_at >= since)
       OR EXISTS (SELECT FROM amendments WHERE (tenant_id, customer_id) = (OLD.tenant_id, OLD.id) AND issued_at >= since)
    THEN
        INSERT INTO former_buyers (tenant_id, customer_id, email, company, address, tax_id)
        VALUES (OLD.tenant_id, OLD.id, OLD.email, OLD.company, OLD.address, OLD.tax_id);
    END IF;
    RETURN NULL;
END $$;
CALL set_trigger('for_documents', 'AFTER UPDATE OF email, company, address, tax_id', '{customers}', $$
    FOR EACH ROW WHEN ((OLD.email, OLD.company, OLD.address, OLD.tax_id) IS DISTINCT FROM
                       (NEW.email, NEW.company, NEW.address, NEW.tax_id))
    EXECUTE FUNCTION keep_former_buyer()$$);

-- It runs before the change, so the tables still hold what is to be kept.
CREATE OR REPLACE FUNCTION keep_former_letterhead() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    tenant CONSTANT bigint := to_jsonb(OLD) ->> TG_ARGV[0];
    since CONSTANT timestamptz := coalesce(
        (SELECT max(until) FROM former_letterheads WHERE tenant_id = tenant), '-infinity');
BEGIN
    IF EXISTS (SELECT FROM ledger WHERE tenant_id = tenant AND posted_at >= since)
       OR EXISTS (SELECT FROM orders WHERE tenant_id = tenant AND created_at >= since)
    THEN
        INSERT INTO former_letterheads (tenant_id, name, logo_id, time_zone)
        SELECT t.id, t.name, s.logo_id, s.time_zone FROM tenants t JOIN shops s ON s.tenant_id = t.id
        WHERE t.id = tenant;
    END IF;
    RETURN NEW;
END $$;
CALL set_trigger('for_documents', 'BEFORE UPDATE OF name', '{tenants}', $$
    FOR EACH ROW WHEN (OLD.name <> NEW.name) EXECUTE FUNCTION keep_former_letterhead('id')$$);
CALL set_trigger('for_documents', 'BEFORE UPDATE OF logo_id, time_zone', '{shops}', $$
    FOR EACH ROW WHEN ((OLD.logo_id, OLD.time_zone) IS DISTINCT FROM (NEW.logo_id, NEW.time_zone))
    EXECUTE FUNCTION keep_former_letterhead('tenant_id')$$);

-- A counter would be a row that every sale must lock. So a sale leaves a note, which commits or is
-- rolled back with it, and `services/sales/document_numbers.py` gives the number afterwards.
CREATE OR REPLACE FUNCTION note_for_numbering() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF TG_TABLE_NAME = 'ledger' THEN
        INSERT INTO unnumbered (tenant_id, paid_for, cause)
        SELECT tenant_id, coalesce(order_id, payment_id), event_id FROM added
        WHERE coalesce(order_id, payment_id) IS NOT NULL GROUP BY 1, 2, 3 ORDER BY min(seq)
        ON CONFLICT DO NOTHING;
    ELSIF TG_TABLE_NAME = 'orders' THEN
        INSERT INTO unnumbered (tenant_id, paid_for, cause) VALUES (NEW.tenant_id, NEW.id, NEW.id);
    ELSE
        INSERT INTO unnumbered (tenant_id, paid_for, cause) VALUES (NEW.tenant_id, NEW.paid_for, NEW.id);
    END IF;
    RETURN NULL;
END $$;
CALL set_trigger('for_numbering', 'AFTER INSERT', '{ledger}',
                 'REFERENCING NEW TABLE AS added EXECUTE FUNCTION note_for_numbering()');
CALL set_trigger('for_numbering', 'AFTER UPDATE OF transaction_id', '{orders}', $$
    FOR EACH ROW WHEN (NEW.total = 0 AND OLD.transaction_id IS NULL AND NEW.transaction_id IS NOT NULL)
    EXECUTE FUNCTION note_for_numbering()$$);
CALL set_trigger('for_numbering', 'AFTER INSERT', '{amendments}',
                 'FOR EACH ROW EXECUTE FUNCTION note_for_numbering()');

CALL define_tenant_list('tenants_with_unnumbered_documents()', $$unnumbered WHERE true$$);
CALL define_finder('across_tenants_documents_due()', 'tenant_id bigint', $$
    SELECT id FROM tenants_with_unnumbered_documents()
$$);
