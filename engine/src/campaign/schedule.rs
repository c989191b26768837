//! Which function goes to which subtarget, shard and run of llc.
//!
//! The indices are cut into turns, and each turn has one subtarget. Early turns are short, so that a small campaign
//! meets several CPUs; later ones are long, because starting llc costs as much as a hundred functions.

use passproof_reports::Shard;

const FIRST_LENGTH: u64 = 64;
const DOUBLINGS: u64 = 4;
const TURNS_A_LENGTH: u64 = 8;

/// The functions of one turn that belong to this shard.
#[derive(Debug, PartialEq, Eq)]
pub struct Batch {
    pub turn: u64,
    pub indices: Vec<u64>,
}

pub fn batches(count: u64, shard: Option<Shard>) -> impl Iterator<Item = Batch> {
    let Shard { number, of } = shard.unwrap_or(Shard { number: 1, of: 1 });
    let turns = (0_u64..).scan(0_u64, move |start, turn| {
        let doublings = (turn / TURNS_A_LENGTH).min(DOUBLINGS);
        let indices = *start..count.min(start.saturating_add(FIRST_LENGTH << doublings));
        *start = indices.end;
        (!indices.is_empty()).then_some((turn, indices, doublings == DOUBLINGS))
    });
    // Shards share the short turns, so that none is empty, and take the long ones whole.
    let batch = move |(turn, indices, is_long): (u64, std::ops::Range<u64>, bool)| Batch {
        turn,
        indices: indices.filter(|&index| (if is_long { turn } else { index }) % of == number - 1).collect(),
    };
    turns.map(batch).filter(|batch| !batch.indices.is_empty())
}

/// How many batches are planned together, once so many have been learnt from.
pub fn generation_size(done: usize) -> usize {
    (done / 4).clamp(4, 256)
}

impl Batch {
    /// Cuts it into batches that one compilation takes in a moment, so that a campaign does not end late.
    pub fn cut(self, most: usize) -> Vec<Self> {
        self.indices.chunks(most).map(|indices| Self { turn: self.turn, indices: indices.into() }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(count: u64, shard: Option<Shard>) -> Vec<(u64, u64)> {
        batches(count, shard)
            .flat_map(|batch| batch.indices.into_iter().map(move |index| (index, batch.turn)))
            .collect()
    }

    #[test]
    fn shards_cover_each_function_once_and_in_its_own_turn() {
        for count in [4, 100, 20_001] {
            let shards: Vec<_> = (1..=4).map(|number| turns(count, Some(Shard { number, of: 4 }))).collect();
            assert!(shards.iter().all(|shard| !shard.is_empty()));
            let mut together = shards.concat();
            together.sort_unstable();
            assert_eq!(together, turns(count, None));
            assert!(together.iter().map(|&(index, _)| index).eq(0..count));
        }
    }

    #[test]
    fn a_longer_campaign_begins_like_a_shorter_one() {
        assert!(turns(9_000, None).starts_with(&turns(1_000, None)));
    }
}
