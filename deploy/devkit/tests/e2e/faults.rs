use bustia_devkit::faults::{check, run_seed};
use bustia_devkit::meta::scenario::Scenario;
use bustia_devkit::stack::disk::Disk;
use bustia_devkit::stack::programs;

use crate::system::*;

async fn keeps_every_promise(seed: u64) -> Outcome {
    let report = run_seed(seed, &programs::built()?).await?;
    assert_eq!(report.violations, [""; 0], "see {:?}", report.evidence);
    assert!(report.failed_attempts > 0, "no fault reached the traffic");
    Ok(())
}

#[tokio::test]
async fn every_promise_holds_through_every_fault_on_the_installed_nats() -> Outcome {
    keeps_every_promise(1).await
}

#[tokio::test]
async fn every_promise_holds_through_every_fault_on_a_recent_nats_that_syncs() -> Outcome {
    keeps_every_promise(2).await
}

#[tokio::test]
async fn a_power_cut_does_not_fill_a_disk_again() -> Outcome {
    if !has_root_for("a disk of its own")? {
        return Ok(());
    }
    let dir = tempfile::tempdir()?;
    let mount_point = dir.path().join("disk");
    let disk = Disk::mount_at(&mount_point).await?;
    disk.fill()?;
    // Any sync by NATS would do the same: what fills the disk reaches the device.
    std::fs::File::open(mount_point.join("ballast"))?.sync_all()?;
    disk.make_room()?;
    disk.cut_power().await?;
    disk.power_on().await?;

    let written = std::fs::write(mount_point.join("store"), vec![0; 32 << 20]);
    assert!(written.is_ok(), "{written:?}");
    Ok(())
}

#[tokio::test]
async fn the_checker_notices_each_kind_of_damage() -> Outcome {
    let (system, scenario) = (System::start().await?, Scenario::new(3, 30));
    check::record_regressions(&system).await?;
    system.meta.deliver_all(scenario.webhooks(3, 10)).await?;
    system.drained().await?;
    assert_eq!(check::stored(&system, &scenario).await?, [""; 0]);

    let damage = [
        ("update bustia.message_rows set status = 'sent' where status = 'read'", "has status"),
        ("update bustia.message_rows set activity_id = null where type = 'edit'", "0 activities"),
        ("delete from bustia.conversations", "conversations and messages disagree"),
        ("update bustia.identities set person = person + 1000000 where key like 'user:%'", "has leads"),
        ("update bustia.dead_letter_rows set reason = 'an outage'", "dead_letters"),
        ("delete from bustia.message_rows where type = 'text'", "is lost"),
    ];
    for (statement, complaint) in damage {
        system.sql(statement).await?;
        assert!(
            check::stored(&system, &scenario).await?.iter().any(|found| found.contains(complaint)),
            "{statement}"
        );
    }
    assert!(!check::regressions(&system).await?.is_empty());
    assert!(!check::events(&system, &scenario, &[]).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn all_that_users_see_comes_back_however_the_database_is_lost() -> Outcome {
    for seed in [1, 2] {
        let report = bustia_devkit::faults::recovery::run_seed(seed, &programs::built()?).await?;
        assert_eq!(report.violations, [""; 0], "see {:?}", report.evidence);
    }
    Ok(())
}
