#!/bin/sh
# Makes up, once, the passwords of the bundled NATS and of Bustia's role in the bundled PostgreSQL. Each service
# mounts only its own folder of the one given.
set -eu
cd "$1"

# Prints the password that is kept under a name.
password() {
    [ -s "servers/$1" ] || printf 'p%s' "$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >"servers/$1"
    cat "servers/$1"
}

for role in gateway processor watch; do
    echo "nats://$role:$(password $role)@nats:4222" >"$role/NATS_URL"
done
for role in processor watch; do
    echo "postgres://bustia:$(password database)@postgres:5432/postgres" >"$role/DATABASE_URL"
done
cat >servers/nats.env <<END
export NATS_GATEWAY_PASSWORD=$(password gateway)
export NATS_PROCESSOR_PASSWORD=$(password processor)
export NATS_WATCH_PASSWORD=$(password watch)
END
