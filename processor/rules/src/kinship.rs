//! Which holders are one person: those that links join, directly or through others, unless a split forbids it.

use petgraph::unionfind::UnionFind;

use crate::holders::Holders;
use crate::link::{Evidence, Link};
use crate::tenure::Tenures;

/// A label for each holder, which is the same for the holders of one person. Only links that `count` join.
pub fn labels(holders: &Holders, count: impl Fn(&Link) -> bool) -> Vec<usize> {
    let (mut joins, mut vetoes) = (Vec::new(), Vec::new());
    for links in holders.links.by_key() {
        let stale = if links.len() > 1 { Tenures::of(links).stale } else { Vec::new() };
        for link in links {
            let Some(ends) = holders.find(&link.own).zip(holders.find(&link.other)) else { continue };
            if link.evidence == Evidence::Split {
                vetoes.push(ends);
            } else if link.evidence.joins() && count(link) && !stale.contains(&link) {
                joins.push((link, ends));
            }
        }
    }
    // Whoever is linked to both sides of a split goes with the stronger link.
    if !vetoes.is_empty() {
        joins.sort_unstable();
    }

    let mut people = UnionFind::new(holders.all.len());
    for (_, ends) in joins {
        let sides =
            |(a, b): (usize, usize)| (people.find(a).min(people.find(b)), people.find(a).max(people.find(b)));
        if !vetoes.iter().any(|veto| sides(*veto) == sides(ends)) {
            people.union(ends.0, ends.1);
        }
    }
    people.into_labeling()
}
