//! Findings: reduction, grouping, storage and reports.
