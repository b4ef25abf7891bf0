"""Real servers with two accounts each. A function starts one, and returns the command by which a client logs in."""

import subprocess

from tests.live.network import SERVER

ACCOUNTS = {"zebulonia": "Quixotic-Sw0rdfish", "yggdrasil": "Vorpal-Bl4de"}
_NOBODY = "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"


def shell(command, folder, said=""):
    subprocess.run(command, shell=True, cwd=folder, input=said, text=True, check=True, capture_output=True)


def serve(network, port, *command):
    process = network.server.start(*command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
    network.callback(process.wait)
    network.callback(process.terminate)
    network.server.await_port(port)


def certificate(folder):
    shell("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ward -keyout key -out cert && chown nobody key", folder)


def postgresql(network, folder, mode="disable"):
    certificate(folder)
    roles = "".join(f"create role {name} login password '{word}';\n" for name, word in ACCOUNTS.items())
    shell(f"{' '.join(_NOBODY)} sh -c 'initdb -N db && postgres --single -D db postgres'", folder, roles)
    (folder / "db/pg_hba.conf").write_text("host all all all scram-sha-256\n")
    options = "-h", SERVER, "-p", "15432", "-k", folder, "-l", "-F", "--log_min_messages=panic"
    keys = f"--ssl_cert_file={folder}/cert", f"--ssl_key_file={folder}/key"
    serve(network, 15432, *_NOBODY, "postgres", "-D", folder / "db", *options, *keys)
    address = f"host={SERVER} port=15432 dbname=postgres sslmode={mode}"
    return lambda name, word: f"psql '{address} user={name} password={word}' -c 'select 1'"


def mariadb(network, folder):
    own = "--no-defaults", f"--datadir={folder}/db", "--user=nobody", "--innodb-log-file-size=4M"
    shell(f"mariadb-install-db {' '.join(own)} --skip-test-db", folder)
    (folder / "users").write_text("".join(f"create user {n} identified by '{w}';\n" for n, w in ACCOUNTS.items()))
    files = f"--init-file={folder}/users", f"--socket={folder}/socket", f"--log-error={folder}/log"
    serve(network, 13306, "mariadbd", *own, *files, "--port=13306", "--skip-name-resolve")
    return lambda name, word: f"mariadb --no-defaults -h {SERVER} -P 13306 -u {name} -p{word} -e 'select 1'"


def openldap(network, folder):
    lines = ["moduleload /usr/lib/ldap/back_null"]
    for name, word in ACCOUNTS.items():
        lines += ["database null", f"suffix cn={name}", f"rootdn cn={name}", f"rootpw {word}"]
    (folder / "slapd.conf").write_text("\n".join(["include /etc/ldap/schema/core.schema", *lines, ""]))
    serve(network, 1389, "slapd", "-d", "0", "-f", folder / "slapd.conf", "-h", f"ldap://{SERVER}:1389")
    return lambda name, word: f"ldapwhoami -x -H ldap://{SERVER}:1389 -D cn={name} -w {word}"


def kerberos(network, folder, udp_limit=4000):
    (folder / "krb5.conf").write_text(
        f"[libdefaults]\ndefault_realm = WARD\nudp_preference_limit = {udp_limit}\ndns_lookup_kdc = false\n"
        f"[realms]\nWARD = {{\nkdc = {SERVER}:8888\nkdc_listen = 8888\nkdc_tcp_listen = 8888\n"
        f"database_name = {folder}/db\nkey_stash_file = {folder}/stash\n}}\n"
    )
    own = f"env KRB5_CONFIG={folder}/krb5.conf KRB5_KDC_PROFILE={folder}/krb5.conf KRB5CCNAME={folder}/tickets"
    shell(f"{own} kdb5_util create -s -P master", folder)
    for name, word in ACCOUNTS.items():
        shell(f"{own} kadmin.local addprinc +requires_preauth -pw {word} {name}", folder)
    serve(network, 8888, *own.split(), "krb5kdc", "-n")
    return lambda name, word: f"echo {word} | {own} kinit {name}"


def kerberos_over_tcp(network, folder):
    return kerberos(network, folder, 1)


def samba(network, folder):
    places = "private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir"
    own = dict(zip(ACCOUNTS, ("nobody", "daemon"), strict=True))  # each needs an account of the system's
    (folder / "names").write_text("".join(f"{user} = {name}\n" for name, user in own.items()))
    lines = "[global]", *(f"{place} = {folder}/smb" for place in places), f"username map = {folder}/names"
    (folder / "smb.conf").write_text("\n".join([*lines, f"log file = {folder}/log", "smb ports = 445", ""]))
    for name, word in ACCOUNTS.items():
        shell(f"mkdir -p smb && smbpasswd -c smb.conf -s -a {own[name]}", folder, f"{word}\n{word}\n")
    serve(network, 445, "smbd", "-F", "--no-process-group", "-s", folder / "smb.conf")
    return lambda name, word: f"smbclient -s {folder}/smb.conf '//{SERVER}/IPC$' -U {name}%{word} -c exit"


def apache(network, folder, scheme="basic"):
    for name, word in ACCOUNTS.items():
        digest = f"echo {name}:ward:$(printf {name}:ward:{word} | md5sum | cut -c-32) >>digest"
        shell(f"echo {name}:$(openssl passwd -apr1 {word}) >>basic; {digest}; echo ok >page", folder)
    modules = "mpm_prefork", "authn_core", "authn_file", "authz_core", "authz_user", f"auth_{scheme}"
    lines = [f"LoadModule {one}_module /usr/lib/apache2/modules/mod_{one}.so" for one in modules]
    lines += [f"ServerRoot {folder}", f"DocumentRoot {folder}", "ServerName ward", "Listen 8099", "ErrorLog log"]
    lines += ["PidFile pid", "User nobody", "Group nogroup", "<Location />", f"AuthType {scheme}", "AuthName ward"]
    (folder / "web.conf").write_text("\n".join([*lines, f"AuthUserFile {scheme}", "Require valid-user", "</Location>"]))
    serve(network, 8099, "apache2", "-DFOREGROUND", "-f", folder / "web.conf")
    return lambda name, word: f"curl -sf --noproxy '*' --anyauth -u {name}:{word} http://{SERVER}:8099/page"


def apache_with_digest(network, folder):
    return apache(network, folder, "digest")


PROGRAMS = {
    postgresql: ("postgres", "psql", "openssl"),
    mariadb: ("mariadbd", "mariadb"),
    openldap: ("ldapwhoami",),
    kerberos: ("kdb5_util", "kinit"),
    kerberos_over_tcp: ("kdb5_util", "kinit"),
    samba: ("smbd", "smbclient"),
    apache: ("apache2", "curl"),
    apache_with_digest: ("apache2", "curl"),
}
