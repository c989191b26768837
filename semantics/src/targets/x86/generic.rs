//! What GlobalISel needs of x86-64.

use super::X86;
use crate::GenericTarget;

impl GenericTarget for X86 {
    /// Two address spaces are for Microsoft's `__ptr32`.
    fn pointer_bits_in(&self, address_space: u32) -> u32 {
        if matches!(address_space, 270 | 271) { 32 } else { 64 }
    }

    fn multiplies_in_words(&self) -> bool {
        false
    }

    fn shift_amount_bits(&self, width: u32) -> u32 {
        width.max(32).ilog2()
    }

    fn is_prefetch(&self, opcode: &str) -> bool {
        opcode.starts_with("PREFETCH")
    }

    fn argument_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        const NUMBERS: [usize; 6] = [7, 6, 2, 1, 8, 9];
        match is_float {
            true => (index < 8).then(|| format!("xmm{index}")),
            false => Some(super::registers::general(*NUMBERS.get(index as usize)?, bits)),
        }
    }

    fn result_register(&self, index: u32, bits: u32, is_float: bool) -> Option<String> {
        match is_float {
            true => self.argument_register(index, bits, is_float),
            false => Some(super::registers::general(*[0, 2].get(index as usize)?, bits)),
        }
    }

    fn pairs_registers_evenly(&self) -> bool {
        false
    }
}
