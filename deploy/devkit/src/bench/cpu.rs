//! CPU time for each webhook, by process. On a shared machine it is steadier than a rate. Linux only.

use std::collections::HashMap;

use anyhow::Context;

use super::report::Figures;
use crate::stack::Stack;
use crate::stack::process::Process;

/// The kernel reports CPU time in hundredths of a second.
const MICROSECONDS_IN_A_TICK: f64 = 10_000.0;

pub struct Meter {
    /// Each program's name and process id, and the ticks that it had used at the start.
    programs: Vec<(&'static str, u32, u64)>,
}

impl Meter {
    pub fn start(stack: &Stack, gateway: &Process, processor: &Process) -> anyhow::Result<Self> {
        let ids = [
            ("PostgreSQL", stack.postgres.process.id()),
            ("processor", processor.id()),
            ("gateway", gateway.id()),
            ("NATS", stack.nats.servers[0].id()),
        ];
        let begin = |(name, id): (&'static str, Option<u32>)| {
            let id = id.context("a process has ended")?;
            anyhow::Ok((name, id, ticks_of_family(id)?))
        };
        Ok(Self { programs: ids.into_iter().map(begin).collect::<Result<_, _>>()? })
    }

    pub fn stop(self, case: &str, webhooks: usize, figures: &mut Figures) -> anyhow::Result<()> {
        for (name, id, before) in self.programs {
            let used = ticks_of_family(id)?.saturating_sub(before) as f64 * MICROSECONDS_IN_A_TICK;
            figures.add(&format!("CPU µs a webhook, {case}: {name}"), used / webhooks as f64);
        }
        Ok(())
    }
}

/// Of a process and its children, living or ended, since PostgreSQL has one for each connection.
fn ticks_of_family(id: u32) -> anyhow::Result<u64> {
    let mut by_family = HashMap::<u64, u64>::new();
    for entry in std::fs::read_dir("/proc")? {
        let Ok(stat) = std::fs::read_to_string(entry?.path().join("stat")) else { continue };
        let Some((head, fields)) = stat.split_once(' ').zip(stat.rsplit_once(") ").map(|(_, rest)| rest))
        else {
            continue;
        };
        let fields: Vec<u64> = fields.split(' ').map(|field| field.parse().unwrap_or(0)).collect();
        // After the name come the state and the parent, and from the twelfth, its own times and its ended children's.
        let (Some(parent), Some(times)) = (fields.get(1), fields.get(11..15)) else { continue };
        for family in [head.0.parse().unwrap_or(0), *parent] {
            *by_family.entry(family).or_default() += times.iter().sum::<u64>();
        }
    }
    by_family.remove(&id.into()).context("a process has ended")
}
