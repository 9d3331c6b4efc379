//! From a recording's architecture and CPU id to its family.

use super::{Family, Vendor};

impl Family {
    /// Finds the family of a CPU, or of one core type of a hybrid CPU if `pmu` names it.
    ///
    /// `arch` is as `uname -m` prints it. `cpuid` is in either of perf's forms: `GenuineIntel,6,85,4`
    /// or `GenuineIntel-6-55-4`, a MIDR such as `0x00000000410fd0c0`, and `78,4610` or `0x004e1202`
    /// for a PVR. A CPU that the table lacks has no family, and its samples are taken at their word.
    pub fn identify(arch: &str, cpuid: &str, pmu: Option<&str>) -> Option<&'static Self> {
        let (vendor, model) = model(arch.trim(), cpuid.trim())?;
        let mut candidates =
            Self::all().iter().filter(|family| family.vendor == vendor && (family.models)(model));
        // Arrow Lake H has two kinds of small core, and `cpu_atom` is the newer.
        let small_core =
            pmu.and_then(|pmu| candidates.clone().rfind(|core| core.hybrid_pmus.contains(&pmu)));
        small_core.or_else(|| candidates.next())
    }
}

fn model(arch: &str, cpuid: &str) -> Option<(Vendor, u32)> {
    if arch == "aarch64" || arch == "aarch64_be" || arch == "arm64" {
        let midr = hex(cpuid).unwrap_or(0);
        Some((Vendor::Arm, (midr >> 24) << 12 | midr >> 4 & 0xfff))
    } else if arch.starts_with("ppc") || arch.starts_with("powerpc") {
        let version = match cpuid.split_once(',') {
            Some((version, _revision)) => version.parse().ok()?,
            None => hex(cpuid)? >> 16,
        };
        Some((Vendor::Ibm, version))
    } else if arch.starts_with("arc") {
        Some((Vendor::Synopsys, 0))
    } else {
        x86_model(cpuid)
    }
}

fn x86_model(cpuid: &str) -> Option<(Vendor, u32)> {
    let (separator, model_radix) = if cpuid.contains(',') { (',', 10) } else { ('-', 16) };
    let mut parts = cpuid.split(separator);
    let vendor = match parts.next()? {
        "GenuineIntel" => Vendor::Intel,
        "AuthenticAMD" | "HygonGenuine" => Vendor::Amd,
        _ => return None,
    };
    let family: u8 = parts.next()?.parse().ok()?;
    let model = u8::from_str_radix(parts.next()?, model_radix).ok()?;
    Some((vendor, u16::from_be_bytes([family, model]).into()))
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}
