#!/bin/bash
# Usage: start.sh keystone|neutron|nova
# Makes the service's SQLite database, and serves it. No message queue, compute node or maintenance worker runs.
set -euo pipefail

here=$(dirname "$0")
venv=$(realpath "$GROUNDCREW_LAB_PACKAGES/../openstack")
PATH=$venv/bin:$PATH
config=/var/cloud/$1.conf
cd /var/cloud

cat - "$here/$1.conf" > "$config" << END
[DEFAULT]
transport_url = fake:/
state_path = /var/cloud
api_paste_config = $venv/etc/$1/api-paste.ini
[database]
connection = sqlite:////var/cloud/$1.db
sqlite_synchronous = false
[oslo_concurrency]
lock_path = /var/cloud/lock
[keystone_authtoken]
auth_type = password
auth_url = http://127.0.0.1:5000/v3
www_authenticate_uri = http://127.0.0.1:5000/v3
username = admin
password = admin
project_name = admin
user_domain_id = default
project_domain_id = default
END
python -c "import sqlite3; sqlite3.connect('$1.db').execute('pragma journal_mode=wal')"

case $1 in
    keystone)
        mkdir -m 700 keys
        python -c "from cryptography.fernet import Fernet; print(Fernet.generate_key().decode(), end='')" > keys/0
        keystone-manage --config-file "$config" db_sync
        keystone-manage --config-file "$config" bootstrap --bootstrap-password admin --bootstrap-region-id RegionOne \
            --bootstrap-internal-url http://127.0.0.1:5000/v3 --bootstrap-public-url https://192.0.2.20:15000/v3
        OS_KEYSTONE_CONFIG_DIR=$PWD exec python "$here/serve.py" keystone.wsgi.api 5000
        ;;
    neutron)
        # Its migrations do not run on SQLite.
        python -c "import sqlalchemy; from neutron.db.migration.models import head
head.get_metadata().create_all(sqlalchemy.create_engine('sqlite:///neutron.db'))"
        TMPDIR=$PWD ASGI_WORKERS=1 OS_NEUTRON_CONFIG_DIR=$PWD OS_NEUTRON_CONFIG_FILES=neutron.conf \
            exec python "$here/serve.py" neutron.wsgi.api 9696
        ;;
    nova)
        nova-manage --config-file "$config" api_db sync
        nova-manage --config-file "$config" cell_v2 map_cell0 --database_connection sqlite:////var/cloud/cell0.db
        nova-manage --config-file "$config" cell_v2 create_cell
        nova-manage --config-file "$config" db sync
        OS_NOVA_CONFIG_FILES="$venv/etc/nova/api-paste.ini;$config" \
            exec python "$here/serve.py" nova.wsgi.osapi_compute 8774
        ;;
esac
