use std::process::Command;

use bustia_devkit::meta::Meta;
use bustia_devkit::stack::postgres::{unprivileged, write_private};
use bustia_devkit::stack::process::Process;
use bustia_devkit::stack::{ports, programs};

use crate::system::*;

/// Writes `ca.pem`, an unrelated `other.pem`, and `server.pem` with `server.key` for `localhost`.
async fn certificates(stack: &Stack) -> Outcome {
    let leaf =
        "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    for (name, rest) in [("ca", ""), ("other", ""), ("server", leaf)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {rest}"
        );
        tool("openssl", |openssl| openssl.current_dir(&stack.dir).args(arguments.split_whitespace())).await?;
    }
    Ok(())
}

#[tokio::test]
async fn services_started_first_wait_and_say_for_what() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.postgres.stop().await?;
    stack.nats.servers[0].end(Signal::SIGINT).await?;
    let (mut gateway, mut processor) =
        (stack.launch(Role::Gateway, ports::free())?, stack.launch(Role::Processor, 0)?);
    gateway.logs("waiting for NATS").await?;
    processor.logs("cannot reach PostgreSQL").await?;
    stack.postgres.resume().await?;
    processor.logs("cannot reach NATS").await?;
    stack.nats.resume().await?;
    tokio::try_join!(gateway.resume(), processor.resume())?;
    Meta::to([&gateway]).send(&[customer(1).text("a", T, "hello")]).await?;
    stack.shows("select body from bustia.messages", "hello").await
}

#[tokio::test]
async fn wrong_credentials_stop_start_up() -> Outcome {
    let stack = Stack::start().await?;
    let wrong = [
        ("DATABASE_URL", format!("postgres://postgres:wrong@127.0.0.1:{}/postgres", stack.postgres.port)),
        ("NATS_URL", format!("nats://wrong@127.0.0.1:{}", stack.nats.ports[0])),
    ];
    for (variable, url) in wrong {
        let mut command = stack.command("bustia-processor");
        command.env(variable, url).env("BUSTIA_LOG_LEVEL", "error");
        let ran = bustia_devkit::stack::process::run(command).await?;
        assert!(
            ran.code == Some(2) && ran.stderr.contains(variable) && ran.stderr.lines().count() == 1,
            "{ran:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn postgresql_over_tls_follows_sslmode() -> Outcome {
    let mut stack = Stack::start().await?;
    let migrates = async |stack: &Stack, host, query| {
        let url = format!("{}?{query}", stack.postgres.url().replace("127.0.0.1", host));
        anyhow::Ok(stack.run(&["migrate", "--database-url", &url]).await?.code == Some(0))
    };
    assert!(!migrates(&stack, "localhost", "sslmode=require").await?);
    certificates(&stack).await?;
    for (from, to) in [("server.pem", "server.crt"), ("server.key", "server.key")] {
        write_private(
            &stack.postgres.dir.join("data").join(to),
            &std::fs::read_to_string(stack.dir.join(from))?,
        )?;
    }
    stack.configure_postgres("ssl", "on").await?;

    let cases = [
        ("127.0.0.1", "sslmode=require", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=other.pem", false),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.pem", true),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem", false),
        ("localhost", "sslmode=verify-full&sslrootcert=other.pem", false),
        ("localhost", "sslmode=verify-full", false),
    ];
    for (host, query, connects) in cases {
        assert_eq!(migrates(&stack, host, query).await?, connects, "{host} {query}");
    }
    // From here the role `server` gets in by its certificate alone.
    let data = stack.postgres.dir.join("data");
    write_private(&data.join("ca.pem"), &std::fs::read_to_string(stack.dir.join("ca.pem"))?)?;
    write_private(
        &data.join("pg_hba.conf"),
        "hostssl all server all cert\nhost all postgres all scram-sha-256\n",
    )?;
    stack.sql("drop schema bustia cascade; create role server login superuser").await?;
    stack.configure_postgres("ssl_ca_file", "ca.pem").await?;
    let url = format!(
        "postgres://server@localhost:{}/postgres?sslmode=verify-full&sslrootcert=ca.pem",
        stack.postgres.port
    );
    for wrong in ["", "&sslcert=server.pem", "&sslcert=server.pem&sslkey=other.key"] {
        assert_eq!(
            stack.run(&["migrate", "--database-url", &format!("{url}{wrong}")]).await?.code,
            Some(2),
            "{wrong}"
        );
    }
    stack.set("DATABASE_URL", format!("{url}&sslcert=server.pem&sslkey=server.key"));
    let system = System::on(stack).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    let encrypted = "select bool_and(ssl), (select count(*) from bustia.leads)
                     from pg_stat_ssl join pg_stat_activity using (pid) where application_name = 'bustia'";
    assert_eq!(system.sql(encrypted).await?, "t|1");
    Ok(())
}

#[tokio::test]
async fn nats_works_over_tls_with_a_password_and_a_low_max_payload_is_named() -> Outcome {
    let (mut stack, port) = (Stack::start().await?, ports::free());
    certificates(&stack).await?;
    let mut server = Command::new(programs::find("nats-server")?);
    let arguments = format!(
        "-a 127.0.0.1 -p {port} -js -sd tls --tls --tlscert server.pem --tlskey server.key --user me --pass p@ss"
    );
    server.current_dir(&stack.dir).args(arguments.split(' '));
    let _server = Process::spawn(server, stack.dir.join("logs/nats-tls.log"), Signal::SIGINT)?;
    stack.set("NATS_URL", format!("tls://me:p%40ss@localhost:{port}"));
    stack.set("NATS_CA_FILE", "ca.pem");

    let system = System::on(stack).await?;
    system.meta.send(&[customer(1).text("a", T, "hello")]).await?;
    system.shows("select body from bustia.messages", "hello").await?;
    system.gateway.logs("max_payload: 4MB").await?;
    assert_eq!(system.meta.post(vec![b' '; 2_000_000].into()).await?, 503);
    let status = system.run(&["status"]).await?;
    assert!(status.code == Some(1) && status.stdout.contains("max_payload: 4MB"), "{status:?}");
    Ok(())
}

#[tokio::test]
async fn pgbouncer_works_in_session_mode_and_is_refused_with_advice_in_transaction_mode() -> Outcome {
    let (mut stack, port) = (Stack::start().await?, ports::free());
    stack.sql("create role app login superuser password 'secret'").await?;
    let server =
        format!("host=127.0.0.1 port={} dbname=postgres user=app password=secret", stack.postgres.port);
    let config = format!(
        "[databases]\nsession = {server} pool_mode=session\ntransaction = {server} pool_mode=transaction\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
    );
    let mut pooler = unprivileged("pgbouncer", &stack.postgres.dir).await?;
    pooler.arg(write_private(&stack.postgres.dir.join("pgbouncer.ini"), &config)?);
    let _pooler = Process::spawn(pooler, stack.dir.join("logs/pgbouncer.log"), Signal::SIGQUIT)?;
    ports::listening(port).await?;

    stack.set("DATABASE_URL", format!("postgres://app@127.0.0.1:{port}/transaction"));
    let refused = stack.run(&[]).await?;
    assert!(refused.code == Some(2) && refused.stderr.contains("session mode"), "{refused:?}");
    stack.set("DATABASE_URL", format!("postgres://app@127.0.0.1:{port}/session"));
    let system = System::on(stack).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert_eq!(system.sql("select body from bustia.messages").await?, "hello");
    Ok(())
}

#[tokio::test]
async fn with_automatic_migration_off_the_processor_waits_for_migrate() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("BUSTIA_AUTO_MIGRATE", "false");
    let mut processor = stack.launch(Role::Processor, 0)?;
    processor.logs("run `bustia-processor migrate`").await?;
    let pending = stack.json(&["migrate", "--dry-run"]).await?["migrations"].clone();
    assert_eq!(stack.sql("select to_regnamespace('bustia')").await?, "");
    assert_eq!(stack.json(&["migrate"]).await?["migrations"], pending);
    processor.resume().await?;

    let uncommented = "select relname || '.' || attname from pg_attribute join pg_class c on c.oid = attrelid
                       where relnamespace = 'bustia'::regnamespace and relkind in ('r', 'v') and attnum > 0 and not attisdropped
                         and relname not like '%diesel%' and col_description(attrelid, attnum) is null";
    assert_eq!(stack.sql(uncommented).await?, "");
    assert_eq!(
        stack.sql("select count(*) from pg_class where relnamespace = 'public'::regnamespace").await?,
        "0"
    );
    Ok(())
}

#[tokio::test]
async fn a_host_with_no_ca_certificates_will_do() -> Outcome {
    let mut stack = Stack::start().await?;
    stack.set("SSL_CERT_FILE", "/dev/null");
    stack.set("SSL_CERT_DIR", "/no/such/folder");
    let system = System::on(stack).await?;
    let listener = system.listener(&["message.received"]).await?;
    system.hear(&[customer(1).text("a", T, "hello")]).await?;
    assert_eq!(system.event_types(&listener).await?, ["message.received"]);
    Ok(())
}
