//! The machine that made a recording. Nothing here comes from the machine that analyses it.

use std::ops::RangeInclusive;

use linesight_hardware::{Family, Repair};
use linesight_perfdata::additions::machine::Machine as Noted;
use linesight_perfdata::{Event, MemoryTopology, Recording, cpu_list};

use super::sampling::is_hardware;

/// The sizes on nearly every machine, for recordings that do not say.
const USUAL_LINE_SIZE: u64 = 64;
const USUAL_PAGE_SIZE: u64 = 4096;
/// Caches may be larger in all, but one core seldom keeps more than 32 MiB at a cache's speed.
const LARGE_DATA: RangeInclusive<u64> = 8 << 20..=32 << 20;
/// A size outside these is damage: Linux runs with lines of 16 to 256 bytes.
const LINE_SIZES: RangeInclusive<u64> = 16..=1024;
/// The most CPUs that Linux can be built for.
const MOST_CPUS: u32 = 8192;

pub struct Machine {
    pub family: Option<&'static Family>,
    pub line_size: u64,
    pub page_size: u64,
    pub largest_cache: Option<u64>,
    pub nodes_without_cpus: Vec<u32>,
    /// How to read each event's data sources.
    pub repairs: Vec<Repair>,
    cpu_nodes: Vec<Option<u32>>,
    memory: Option<MemoryTopology>,
}

impl Machine {
    pub fn of(recording: &Recording, noted: Option<&Noted>) -> Self {
        let features = recording.features();
        let arch = features.arch.as_deref().unwrap_or_default();
        let family = |pmu: Option<&str>| {
            Family::identify(arch, features.cpuid.as_deref().unwrap_or_default(), pmu)
        };
        let repair = |event: &Event| match event.pmu.as_deref() {
            pmu if is_hardware(event) => Repair::new(family(pmu), pmu, event.attr.config),
            _ => Repair::default(),
        };
        let line_sizes = [
            features.line_size,
            features.caches.first().map(|cache| cache.line_size),
            family(None).map(|family| family.capabilities.line_size),
        ];
        let mut line_sizes = line_sizes.into_iter().flatten().map(u64::from);
        let page_size =
            noted.and_then(|noted| noted.page_size).filter(|size| size.is_power_of_two());

        let mut cpu_nodes = Vec::new();
        let listed = features.numa_nodes.iter().flat_map(|node| {
            let cpus =
                cpu_list(&node.cpus).flat_map(|cpus| cpus.take_while(|&cpu| cpu < MOST_CPUS));
            cpus.map(|cpu| (cpu as usize, node.id))
        });
        // A CPU is in one node, so a longer list only repeats itself.
        for (cpu, node) in listed.take(MOST_CPUS as usize) {
            cpu_nodes.resize(cpu_nodes.len().max(cpu + 1), None);
            cpu_nodes[cpu] = Some(node);
        }
        let cache_sizes = features.caches.iter().filter_map(|cache| {
            cache.size.trim().strip_suffix('K')?.parse::<u64>().ok()?.checked_mul(1024)
        });
        let without_cpus =
            features.numa_nodes.iter().filter(|node| cpu_list(&node.cpus).next().is_none());
        Self {
            largest_cache: cache_sizes.max(),
            nodes_without_cpus: without_cpus.map(|node| node.id).collect(),
            family: family(None),
            line_size: line_sizes
                .find(|size| size.is_power_of_two() && LINE_SIZES.contains(size))
                .unwrap_or(USUAL_LINE_SIZE),
            page_size: page_size.unwrap_or(USUAL_PAGE_SIZE),
            repairs: recording.events().iter().map(repair).collect(),
            cpu_nodes,
            memory: features.memory_topology.clone(),
        }
    }

    /// The size from which data no longer fits in a cache.
    pub fn large(&self) -> u64 {
        self.largest_cache.unwrap_or(u64::MAX).clamp(*LARGE_DATA.start(), *LARGE_DATA.end())
    }

    #[inline]
    pub fn node_of_cpu(&self, cpu: u32) -> Option<u32> {
        *self.cpu_nodes.get(cpu as usize)?
    }

    #[inline]
    pub fn node_of_memory(&self, physical_address: u64) -> Option<u32> {
        self.memory.as_ref()?.node_of(physical_address)
    }
}
