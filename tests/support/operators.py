from models import db
from services.accounts import users
from services.tenancy import operators
from tenants.scope import acting_as
from tests.support.shop import unique
from tests.support.visitors import PASSWORD, Visitor


def operator(installation):
    """A new one, signed in to /operator."""
    visitor = Visitor(installation, "localhost")
    visitor.email = f"operator-{unique()}@example.com"
    with installation.app.app_context():
        with acting_as(operators.operator_tenant()):
            users.create(visitor.email, "operator", PASSWORD)
        db.session.commit()
    assert visitor.sign_in("/operator", visitor.email).path == "/operator/"
    return visitor
