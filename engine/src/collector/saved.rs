//! Which examples of a finding are worth a folder.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use passproof_reports::{Finding, Store, Trigger};

use crate::cause::{Evidence, Identity, Sighting};

#[derive(Default)]
pub struct Saved {
    ids: HashSet<String>,
    /// By id, what the reduced examples have in common.
    triggers: HashMap<String, Trigger>,
    /// Each id with the functions that have been saved for it without reduction.
    functions: HashSet<(String, String)>,
}

impl Saved {
    /// Saves the first example of a finding, and gives its folder. A later one is saved too if a list that knew only the
    /// earlier ones would not recognise it. `is_listed` says whether the known list has its cause.
    pub fn add(
        &mut self,
        store: &Store,
        finding: &Finding,
        identity: &Identity,
        is_listed: bool,
    ) -> Result<Option<PathBuf>> {
        let id = &finding.record.id;
        let is_first = self.ids.insert(id.clone());
        let dir = is_first.then(|| store.save(finding)).transpose()?;
        let adds = match &identity.evidence {
            Evidence::Reduced(Sighting { whole, .. }) => match self.triggers.get_mut(id) {
                Some(trigger) => trigger.widen(whole),
                None => self.triggers.insert(id.clone(), whole.clone()).is_none(),
            },
            Evidence::Function(_) if finding.record.is_generated && !is_listed => false,
            Evidence::Function(name) => self.functions.insert((id.clone(), name.clone())),
            Evidence::Run(_) | Evidence::Crash => false,
        };
        // An earlier run may have filled the folder.
        let is_saved = dir.as_ref().is_some_and(|dir| Finding::load(dir).is_ok_and(|it| it.before == finding.before));
        if adds && !is_saved {
            store.save_example(finding)?;
        }
        Ok(dir)
    }
}
