"""Makes Caddy and mosquitto follow the service's configuration: neighbours.py JOB [ROOT].

It imports nothing of the gateway, because it runs before each start of the broker.
"""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

HERE = Path(__file__).parent
ROOT = Path(*sys.argv[2:] or "/")
ETC, CADDY = ROOT / "etc/door-fleet", ROOT / "etc/caddy/door-fleet"
LOGINS = ROOT / "var/lib/mosquitto/door-fleet-logins.json"
PLUGIN = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "mosquitto_dynamic_security.so")
AUTHORITY = """skip_install_trust
	pki {
		ca $name {
			root {
				cert "$folder/ca.crt"
				key "$folder/ca.key"
			}
		}
	}"""
ISSUER = """tls {
		issuer internal {
			ca $name
		}
	}"""


def setting(table: str, key: str, default: str | None = None) -> str:
    value = tomllib.loads((ETC / "fleet.toml").read_text("utf-8-sig")).get(table, {}).get(key, default)
    if not isinstance(value, str):
        raise ValueError(f"[{table}] has no {key}")
    return value


def describe() -> None:
    """Prints the public URL, the API's own address, and who signs the certificate."""
    if setting("gateways", "logins", "") != "mosquitto":
        raise ValueError('[gateways] has no logins = "mosquitto", so this service uses a broker of your own')
    kind = "private" if setting("fleet", "ca_file", "") else "public"
    print(setting("fleet", "public_url").rstrip("/"), setting("fleet", "listen", "127.0.0.1:8090"), kind)


def write() -> None:
    url = urlsplit(setting("fleet", "public_url"))
    values = {"host": url.hostname, "site": f"https://{url.netloc}", "authority": "", "issuer": ""}
    values["api"] = setting("fleet", "listen", "127.0.0.1:8090")
    values["chat"] = setting("assistant", "listen", "127.0.0.1:8080")
    if ca_file := setting("fleet", "ca_file", ""):
        certificate = ETC / ca_file
        shutil.copyfile(certificate, CADDY / "ca.crt")
        shutil.copyfile(certificate.with_suffix(".key"), CADDY / "ca.key")
        (CADDY / "ca.key").chmod(0o640)
        # Caddy keeps certificates by this name, so after a restore it serves none from another CA.
        name = f"doors-{hashlib.sha256(certificate.read_bytes()).hexdigest()[:8]}"
        values["authority"] = Template(AUTHORITY).substitute(name=name, folder=CADDY)
        values["issuer"] = Template(ISSUER).substitute(name=name)
    for source, target in (
        ("Caddyfile", CADDY / "Caddyfile"),
        ("mosquitto.conf", ROOT / "etc/mosquitto/conf.d/door-fleet.conf"),
    ):
        text = Template((HERE / source).read_text())
        target.write_text(text.substitute(values, plugin=PLUGIN, logins=LOGINS))


def mend_logins() -> None:
    """mosquitto may cut its file short, and then refuses everyone. The service remakes all other logins."""
    name = setting("gateways", "username")
    password = (ETC / setting("gateways", "password_file")).read_text("utf-8-sig").strip()
    owner = LOGINS.parent.stat()
    os.setuid(owner.st_uid)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        if any(client["username"] == name for client in json.loads(LOGINS.read_bytes())["clients"]):
            return
    print(f"{LOGINS} is missing or damaged, so it is made again.")
    LOGINS.unlink(missing_ok=True)
    # The password goes by the input, where other users cannot see it.
    init = ["mosquitto_ctrl", "dynsec", "init", str(LOGINS), name]
    subprocess.run(
        init, input=f"{password}\n".encode() * 2, stdout=subprocess.DEVNULL, umask=0o077, check=True
    )


if __name__ == "__main__":
    try:
        {"describe": describe, "write": write, "mend-logins": mend_logins}[sys.argv[1]]()
    except OSError as error:
        sys.exit(str(error))
    except ValueError as error:
        sys.exit(f"{ETC / 'fleet.toml'} cannot be used by install-cloud.sh: {error}.")
