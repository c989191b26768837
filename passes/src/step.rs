//! Cuts a list of passes into the steps that get a verdict each.

use passproof_mir::Function;

/// Gives the stack objects their addresses, and adds the prologue and the epilogue.
pub const FRAME_LAYOUT: &str = "prologepilog";
/// Puts into the code the registers that an allocator has chosen.
pub const REWRITER: &str = "virtregrewriter";

/// They work on the `VirtRegMap`, between an allocator and the rewriter.
const REASSIGNING: [&str; 3] = ["si-lower-wwm-copies", "amdgpu-nsa-reassign", "amdgpu-rewrite-agpr-copy-mfma"];

/// Like the allocators, they leave later passes something that is lost when MIR is printed and read again.
const LEAVING_STATE: [&str; 9] = [
    "livevars",
    "liveintervals",
    "livestacks",
    "slotindexes",
    "virtregmap",
    "liveregmatrix",
    "shrink-wrap",
    "si-lower-sgpr-spills",
    "si-pre-allocate-wwm-regs",
];

/// Whether the pass leaves its result in the `VirtRegMap`, which MIR does not show.
pub fn assigns_out_of_sight(pass: &str) -> bool {
    matches!(pass, "greedy" | "regallocbasic" | "regallocpbqp")
}

/// Whether the MIR of a function holds all that LLVM knows of it for the pass. On AMDGPU it does not say which vector
/// registers hold spilled scalars, and the prologue has to save those with all lanes on.
pub fn survives_printing(function: &Function, pass: &str) -> bool {
    let spills_to_lane = |opcode: &str| matches!(opcode, "SI_SPILL_S32_TO_VGPR" | "V_WRITELANE_B32");
    pass != FRAME_LAYOUT || !function.instructions().any(|instruction| spills_to_lane(&instruction.opcode))
}

/// Whether the pass changes the IR that memory operands refer to.
pub(crate) fn rewrites_ir(pass: &str) -> bool {
    pass == "stack-coloring"
}

/// The passes whose analyses this one needs, and which it does not ask for.
pub fn needed_ahead_of(pass: &str) -> &'static [&'static str] {
    if pass == "stack-slot-coloring" { &["greedy", REWRITER] } else { &[] }
}

/// What one verdict is about, and how one llc runs it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// These run first, in the same llc. Their output is the step's *before*.
    pub ahead: Vec<String>,
    /// One pass, or an allocator and all that follows it up to the rewriter.
    pub own: Vec<String>,
}

impl Step {
    /// Each step has an llc of its own, until one leaves state behind: that one and the rest share an llc.
    pub fn all_of(passes: &[String]) -> Vec<Self> {
        let mut steps = Vec::new();
        let mut shared: Vec<String> = Vec::new();
        for own in groups(passes) {
            let ahead = shared.clone();
            if !shared.is_empty() || assigns_out_of_sight(&own[0]) || LEAVING_STATE.contains(&own[0].as_str()) {
                shared.extend_from_slice(&own);
            }
            steps.push(Self { ahead, own });
        }
        steps
    }

    /// The last step of a comma-separated list that runs in one llc. It undoes [`Self::list`].
    pub fn last_of(list: &str) -> Self {
        let passes: Vec<String> = list.split(',').map(str::to_owned).collect();
        let mut groups = groups(&passes);
        let own = groups.pop().unwrap_or_default();
        Self { ahead: groups.concat(), own }
    }

    /// The pass under which the step is reported.
    pub fn name(&self) -> &str {
        self.own.first().map_or("", String::as_str)
    }

    /// The value of `-run-pass` that gives the step's *after*.
    pub fn list(&self) -> String {
        [&self.ahead[..], &self.own[..]].concat().join(",")
    }
}

/// Joins each allocator with its rewriter, and supplies whichever of the two is missing.
fn groups(mut passes: &[String]) -> Vec<Vec<String>> {
    let mut groups = Vec::new();
    while let Some((first, rest)) = passes.split_first() {
        let mut group = vec![first.clone()];
        passes = rest;
        if first == REWRITER {
            group.insert(0, "greedy".to_owned());
        } else if assigns_out_of_sight(first) {
            let end = rest.iter().position(|pass| pass == REWRITER || assigns_out_of_sight(pass));
            if let Some(end) = end
                && rest[end] == REWRITER
            {
                group.extend_from_slice(&rest[..=end]);
                passes = &rest[end + 1..];
            } else {
                let between = rest.iter().take_while(|pass| REASSIGNING.contains(&pass.as_str())).count();
                group.extend_from_slice(&rest[..between]);
                group.push(REWRITER.to_owned());
                passes = &rest[between..];
            }
        }
        groups.push(group);
    }
    groups
}
