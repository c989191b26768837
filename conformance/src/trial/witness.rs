//! A program that shows a wrong result, and a second build of it that gives the right one.
//!
//! So a finding rests on two opinions that share no code: our reading of the IR, and that of another of LLVM's ways.

use passproof_ir::{Difference, Type, module_text};
use passproof_passes::llc::Options;

use super::{Bench, Observation, Trial, TrialError, driver};
use crate::program::OTHER_WAYS;
use crate::program::driver::module_assembly;
use crate::{Build, Demonstration, Driver, Error};

impl<'a> Bench<'a> {
    /// `trial` has one call, which goes wrong here. `None` if no other way of compiling gets it right.
    pub fn demonstrate(
        &self,
        trial: &Trial,
        difference: Option<Difference>,
    ) -> Result<Option<Demonstration>, TrialError> {
        let shown = difference.unwrap_or(Difference { offset: 0, r#type: Type::integer(8), is_stored: false });
        let driver = driver::of_one(&trial.function, &trial.calls[0], shown);
        for other in self.others() {
            // This llc may lack the target, or the machine its emulator.
            if let Ok([Observation::Right]) = other.observe(std::slice::from_ref(trial)).as_deref() {
                let (right, wrong) = (other.build(trial, &driver)?, self.build(trial, &driver)?);
                let differ = right.prints.is_some() && right.prints != wrong.prints;
                return Ok(differ.then_some(Demonstration { driver, right, wrong }));
            }
        }
        Ok(None)
    }

    /// The other ways for this subtarget, and then other targets of its byte order.
    fn others(&self) -> impl Iterator<Item = Bench<'a>> {
        let is_alike = |machine: &&Driver| machine.target().features.big_endian == self.environment.is_big_endian;
        let on = |machine: &'static Driver| {
            let [triple, cpu, attrs] = machine.subtarget.map(|part| Some(part.to_owned()));
            Bench { machine, options: Options { triple, cpu, attrs, ..Options::default() }, ..self.clone() }
        };
        let mut machines: Vec<&Driver> = Driver::all().filter(is_alike).collect();
        machines.dedup_by_key(|machine| machine.target().architecture.name());
        OTHER_WAYS.into_iter().map(|way| self.in_way(way)).chain(machines.into_iter().rev().map(on))
    }

    fn build(&self, trial: &Trial, driver: &str) -> Result<Build, TrialError> {
        let (folder, start) = (tempfile::tempdir().map_err(Error::from)?, module_assembly(self.machine.start));
        self.emit_to(&module_text([("f".to_owned(), &trial.function)]), &folder.path().join("f.o"))?;
        let output = self.link_and_run(&(driver.to_owned() + &start), &["f.o".to_owned()], folder.path())?.output;
        let prints = String::from_utf8_lossy(&output).strip_suffix(" \n").map(str::to_owned);
        Ok(Build { start, ..Build::new(self.machine, self.options.clone(), prints) })
    }
}
