"""The configuration file that `fleet init` writes. config/fleet.toml is the same text."""

import json

EXAMPLE_URL = "mqtts://broker.example.com:8883"

_TEXT = """\
# The fleet service: door-gateway fleet --config fleet.toml
# Paths are relative to this file. docs/service.md explains every key.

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
) -> str:
    values = {
        "url": url,
        "listen": listen,
        "database": database,
        "webhook": webhook or "https://backend.example.com/doors",
        "alert": alert or "json://alerts.example.com/doors",
    }
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    return _TEXT.format(**quoted, no_webhook="" if webhook else "# ", no_alert="" if alert else "# ")
