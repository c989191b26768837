//! Work on all cores, with results in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use anyhow::{Result, anyhow};
pub use passproof_passes::lock;

/// Terms of long functions nest deeply. Only the pages that are used cost memory.
const STACK_BYTES: usize = 256 << 20;

const OUR_BUG: &str = "stopped by a bug in passproof";

pub fn big_thread() -> thread::Builder {
    thread::Builder::new().stack_size(STACK_BYTES)
}

/// Draws `items` only as threads come free. An error of `take` stops the work.
pub fn for_each<T, R: Send>(
    jobs: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let items = Mutex::new(items.enumerate().fuse());
    let next = || lock(&items).next();
    thread::scope(|scope| {
        let (sender, results) = mpsc::sync_channel(jobs);
        let mut workers = Vec::new();
        for _ in 0..jobs {
            let (sender, work, next) = (sender.clone(), &work, &next);
            workers.push(big_thread().spawn_scoped(scope, move || {
                while next().is_some_and(|(position, item)| sender.send((position, work(item))).is_ok()) {}
            })?);
        }
        drop(sender);
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (position, result) in results {
            early.insert(position, result);
            while let Some(result) = early.remove(&due) {
                take(result)?;
                due += 1;
            }
        }
        let panics = workers.into_iter().filter_map(|worker| worker.join().err()).count();
        if panics == 0 { Ok(()) } else { Err(anyhow!(OUR_BUG)) }
    })
}

/// As [`for_each`], for work that turns out to consist of several parts. No more than `jobs` threads are busy at once.
pub fn for_each_part<T, Part: Send, R: Send>(
    jobs: usize,
    items: impl Iterator<Item = T> + Send,
    split: impl Fn(T) -> Vec<Part> + Sync,
    work: impl Fn(Part) -> R + Sync,
    take: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let cores = Semaphore::new(jobs);
    let (sender, parts) = mpsc::sync_channel(jobs);
    thread::scope(|scope| {
        let (cores, split) = (&cores, &split);
        let splitter = big_thread().spawn_scoped(scope, move || {
            let send = |part| sender.send(part).map_err(|_| anyhow!("no more parts are wanted"));
            for_each(jobs, items, |item| cores.with_one(|| split(item)), |parts| parts.into_iter().try_for_each(send))
        })?;
        let worked = for_each(jobs, parts.into_iter(), |part| cores.with_one(|| work(part)), take);
        worked.and(splitter.join().unwrap_or_else(|_| Err(anyhow!(OUR_BUG))))
    })
}

struct Semaphore {
    free: Mutex<usize>,
    has_grown: Condvar,
}

/// Gives its unit back when it is dropped, also by a panic.
struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    fn new(units: usize) -> Self {
        Self { free: Mutex::new(units), has_grown: Condvar::new() }
    }

    fn with_one<R>(&self, work: impl FnOnce() -> R) -> R {
        *self.has_grown.wait_while(lock(&self.free), |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        let _permit = Permit(self);
        work()
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.has_grown.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_in_order_and_an_error_ends_endless_work() {
        let mut seen = Vec::new();
        let take = |part: u64| {
            seen.push(part);
            if part < 99 { Ok(()) } else { Err(anyhow!("enough")) }
        };
        let error = for_each_part(3, 0_u64.., |n| (10 * n..10 * n + 10).collect(), |part| part, take).unwrap_err();
        assert_eq!((seen, error.to_string()), ((0..100).collect(), "enough".to_owned()));
    }

    #[test]
    fn results_come_in_order_and_an_error_ends_endless_work() {
        let mut seen = Vec::new();
        let take = |square: u64| {
            seen.push(square);
            if square < 10_000 { Ok(()) } else { Err(anyhow!("enough")) }
        };
        assert!(for_each(4, 0_u64.., |n| n * n, take).is_err());
        assert_eq!(seen, (0..=100).map(|n| n * n).collect::<Vec<_>>());
    }
}
