"""Stores the settings of the shop's own mail server, encrypted."""

from providers.smtp import SmtpServer
from services.common import shop_settings
from tenants.scope import current_vault


def current() -> SmtpServer | None:
    sealed = shop_settings.current().sealed_smtp
    return (
        SmtpServer.model_validate_json(current_vault().unseal(sealed, "smtp")) if sealed else None
    )


def change(server: SmtpServer | None) -> None:
    shop_settings.current().sealed_smtp = (
        current_vault().seal(server.model_dump_json(), "smtp") if server else None
    )
