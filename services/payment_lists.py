"""Payments, as finance looks for them."""

_LISTED = """
    SELECT p.id, p.provider_code, p.transaction_id, p.status, p.amount, p.refunded, p.order_id,
           p.created_at, c.email,
           EXISTS (SELECT FROM reviews WHERE payment_id = p.id AND status = 'open') AS in_review
    FROM payments p LEFT JOIN customers c ON c.id = p.customer_id
    WHERE p.status IS NOT NULL
"""
NEWEST = f"{_LISTED} ORDER BY p.seq DESC"
SEARCH = f"""
    {_LISTED} AND p.id IN (
        SELECT id FROM payments WHERE id = :text OR transaction_id IN (:text, upper(:text))
        UNION SELECT id FROM payments WHERE order_id >= :id AND order_id < :id || 'g'
        UNION SELECT p.id FROM customers c JOIN payments p ON p.customer_id = c.id
        WHERE strpos(c.email, :email) > 0 OR c.id = :text
    ) ORDER BY p.seq DESC
"""
"""It takes `order_stories.search_parameters`."""
