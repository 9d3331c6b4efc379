//! Shows linesight's reports as text, JSON and other formats.
