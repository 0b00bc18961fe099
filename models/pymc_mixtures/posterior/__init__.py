"""From draws to a result: relabelling, diagnostics, prediction and storage."""
