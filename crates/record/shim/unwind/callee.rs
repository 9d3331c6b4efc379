//! Reads the call that a return address follows.

use crate::system;

/// The function that is called just before `return_address`, if the instruction names it.
///
/// # Safety
/// `return_address` must lie in a loaded module, which stays loaded.
pub unsafe fn before(return_address: usize) -> Option<usize> {
    const LENGTH: usize = if cfg!(target_arch = "x86_64") { 5 } else { 4 };
    let call = return_address - LENGTH;
    // Code may be mapped for executing only.
    [call & !7, (return_address - 1) & !7].into_iter().all(system::is_readable).then_some(())?;
    // SAFETY: both ends are readable. On either architecture, these are the call's last bytes.
    let word = unsafe { ((return_address - 4) as *const i32).read_unaligned() };
    if cfg!(target_arch = "x86_64") {
        // SAFETY: as above.
        let is_call = unsafe { *(call as *const u8) } == 0xe8;
        is_call.then(|| return_address.wrapping_add_signed(word as isize))
    } else {
        // `bl` has six bits of opcode, over a distance in instructions.
        let is_call = word as u32 >> 26 == 0b10_0101;
        is_call.then(|| call.wrapping_add_signed((word << 6 >> 4) as isize))
    }
}
