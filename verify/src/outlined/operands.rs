//! The rule `outlined-operands`: a call names what the outlined function reads and writes, as later passes go by that.

use passproof_mir::{Instruction, RegisterFlag};
use passproof_semantics::{PlaceSet, Storage, Trait};

use super::{Inliner, Obstacle};

impl Inliner<'_> {
    pub(super) fn check_operands(&self, call: &Instruction, body: &[Instruction]) -> Result<(), Obstacle> {
        if !self.after.tracks_liveness {
            return Ok(());
        }
        let decode = |instruction| self.decode(instruction).ok_or(Obstacle::Unsupported("an unknown register"));
        let abi = self.target.architecture.abi(self.target, self.before);
        let is_tracked = |storage: &Storage| !abi.is_always_live(storage) && !storage.places()[0].slot.is_zero();
        let left_out = |what: String| {
            Err(Obstacle::Broken { rule: "outlined-operands", detail: format!("`{call}` does not say that it {what}") })
        };
        let op = decode(call)?;
        let mut readable: PlaceSet = op.read().map(|(_, storage)| storage).collect();
        let writable: PlaceSet = op.written().map(|(_, storage)| storage).collect();
        let link = self.convention.link_register.and_then(|name| self.target.register(name));
        if let Some(link) = link.filter(|_| !op.is(Trait::Return)) {
            readable.insert(&link);
        }
        for instruction in body {
            let op = decode(instruction)?;
            for (used, storage) in op.uses() {
                let is_read = !used.is(RegisterFlag::Undef) && !self.is_ever_undefined(used.register);
                if is_read && is_tracked(storage) && !readable.covers(storage) {
                    return left_out(format!("reads {}", used.register));
                }
            }
            for (def, storage) in op.defs() {
                if is_tracked(storage) && !writable.covers(storage) {
                    return left_out(format!("writes {}", def.register));
                }
                readable.insert(storage);
            }
        }
        Ok(())
    }
}
