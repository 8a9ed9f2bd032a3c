//! The processes that share a search. Each runs the same code, and they agree at every exchange.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use super::Stop;

/// One process's connection to a cluster.
pub trait Link: Send + Sync {
    fn index(&self) -> usize;
    fn size(&self) -> usize;
    /// The bytes that this process has sent.
    fn sent(&self) -> u64;
    /// Sends each process its parcel, and waits for one from each, this one included. It fails if
    /// they differ on the `kind` of exchange, and once it has failed it always does.
    fn exchange(&self, kind: u32, parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, String>;
}

/// By default, this process alone.
#[derive(Clone, Default)]
pub struct Team(pub Option<Arc<dyn Link>>);

impl Team {
    pub fn index(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.index())
    }

    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(1, |link| link.size())
    }

    /// What the link's buffers grow to: two of 1 MiB each way for every other process.
    pub fn buffer_bytes(&self) -> u64 {
        (self.size() as u64 - 1) * (4 << 20)
    }

    pub fn owner(&self, shard: usize) -> usize {
        shard % self.size()
    }

    pub fn exchange(&self, parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Stop> {
        self.exchange_of::<[u8]>(parcels)
    }

    fn exchange_of<T: ?Sized>(&self, parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Stop> {
        match &self.0 {
            Some(link) => link.exchange(kind::<T>(), parcels).map_err(Stop::Cluster),
            None => Ok(parcels),
        }
    }

    /// Every process's value, in their order.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Stop> {
        if self.0.is_none() {
            return Ok(vec![own]);
        }
        self.exchange_of::<T>(vec![write(&own); self.size()])?
            .iter()
            .map(|bytes| read(bytes))
            .collect()
    }

    /// The first process's value, or nothing in that process itself.
    pub fn first<T: DeserializeOwned>(&self, own: &impl Serialize) -> Result<Option<T>, Stop> {
        let mut parcels = vec![Vec::new(); self.size()];
        if self.index() == 0 && self.size() > 1 {
            parcels[1..].fill(write(own));
        }
        let parcels = self.exchange_of::<Option<T>>(parcels)?;
        (self.index() > 0).then(|| read(&parcels[0])).transpose()
    }

    /// Every process's value, or for all of them the first one's reason to stop.
    pub fn agree<T: Serialize + DeserializeOwned>(
        &self,
        own: Result<T, Stop>,
    ) -> Result<Vec<T>, Stop> {
        self.gather(own)?.into_iter().collect()
    }

    /// The bytes that all processes have sent, if this is a cluster.
    pub fn sent(&self) -> Result<Option<u64>, Stop> {
        self.0.as_ref().map(|link| Ok(self.gather(link.sent())?.iter().sum())).transpose()
    }
}

/// Tells exchanges apart by what they carry. Paths are left out, as they vary with the compiler.
fn kind<T: ?Sized>() -> u32 {
    let paths = std::any::type_name::<T>().split_inclusive(['<', '(', '[', ',']);
    let names: String = paths.filter_map(|path| path.rsplit("::").next()).collect();
    crc32fast::hash(names.as_bytes())
}

fn write(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data serialises")
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Stop> {
    postcard::from_bytes(bytes).map_err(|error| Stop::Cluster(error.to_string()))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use itertools::Itertools;

    use super::*;

    /// One of three processes that take their turns in order, so each hears those before it.
    struct InTurn(usize, Arc<Mutex<Vec<Vec<Vec<u8>>>>>);

    impl Link for InTurn {
        fn index(&self) -> usize {
            self.0
        }

        fn size(&self) -> usize {
            3
        }

        fn sent(&self) -> u64 {
            0
        }

        fn exchange(&self, _: u32, parcels: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, String> {
            let mut posted = self.1.lock().unwrap();
            posted.push(parcels);
            Ok(posted.iter().map(|parcels| parcels[self.0].clone()).collect())
        }
    }

    fn teams() -> [Team; 3] {
        let posted = Arc::default();
        [0, 1, 2].map(|index| Team(Some(Arc::new(InTurn(index, Arc::clone(&posted))))))
    }

    #[test]
    fn the_others_get_the_value_of_the_first_process() {
        let got = teams().map(|team| team.first::<usize>(&(7 + team.index())).unwrap());
        assert_eq!(got, [None, Some(7), Some(7)]);
    }

    #[test]
    fn the_processes_own_equal_shares() {
        let [team, ..] = teams();
        let shares = (0..30).counts_by(|shard| team.owner(shard));
        assert_eq!(shares, [(0, 10), (1, 10), (2, 10)].into());
    }
}
