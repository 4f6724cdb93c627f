"""The configuration file that `fleet init` writes. config/fleet.toml is the same text."""

import json

EXAMPLE_URL = "mqtts://broker.example.com:8883"

_BY_HAND = """\
[fleet]
listen = {listen}  # put your HTTPS proxy in front
database = {database}  # for several processes: "postgresql://fleet@db.example.com/doors"
# public_url = "https://doors.example.com"  # alerts link to the console there
offline_after_s = 60  # a shorter absence alerts nobody
retention_days = 90

[gateways]
url = {url}
signing_key = "fleet.jwk"
# username = "fleet"
# password_file = "broker.password"
# ca_file = "broker-ca.pem"
"""

_ON_A_SERVER = """\
# After a change, run: sudo /opt/door-fleet/install-cloud.sh
[fleet]
listen = {listen}
database = {database}
public_url = "https://{host}"  # every store knows this name
{no_ca}ca_file = "ca.crt"  # only with a private CA

[gateways]
url = {url}
store_url = "wss://{host}/mqtt"
signing_key = "fleet.jwk"
recovery_keys = "recovery.jwks"
logins = "mosquitto"
username = "door-fleet"
password_file = "broker.password"

# docs/assistant.md explains this table, and how to add a model.
[assistant]
listen = "127.0.0.1:8080"
public_url = "https://{host}/chat"
token_secret_file = "token.secret"
language = "zh"  # until the customer writes in Chinese or English
# support = "400-000-0000"  # whom a customer calls
"""

_TEXT = """\
# The fleet service: door-gateway fleet --config fleet.toml
# Paths are relative to this file. docs/service.md explains every key.

{tables}
# Each result and event is posted here.
{no_webhook}[[webhooks]]
{no_webhook}url = {webhook}
{no_webhook}secret_file = "webhook.secret"

# Any Apprise URL. If it holds a password or a token, put it in a file and name that as url_file.
{no_alert}[[alerts]]
{no_alert}url = {alert}
{no_alert}language = "en"  # or "zh"
"""


def config_text(
    url: str = EXAMPLE_URL,
    listen: str = "127.0.0.1:8090",
    database: str = "fleet.db",
    webhook: str | None = None,
    alert: str | None = None,
    *,
    host: str | None = None,
    private_ca: bool = False,
) -> str:
    """With a `host`, it is for the server that install-cloud.sh sets up."""
    values = {
        "url": url,
        "listen": listen,
        "database": database,
        "webhook": webhook or "https://backend.example.com/doors",
        "alert": alert or "json://alerts.example.com/doors",
    }
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    tables = (_ON_A_SERVER if host else _BY_HAND).format(
        **quoted, host=host, no_ca="" if private_ca else "# "
    )
    return _TEXT.format(
        **quoted, tables=tables, no_webhook="" if webhook else "# ", no_alert="" if alert else "# "
    )
