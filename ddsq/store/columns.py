"""The columns that every dataset has, whatever it declares. Importing this needs no pandas."""

#: The testbed, workload, version or shaping of a result that came without one.
UNRECORDED = "unrecorded"
#: The `source` of a result that a ddsq testbed measured.
OWN_RUN = "run"

IDENTITY = ("result_id", "test")
TIMING = ("duration_sec", "latency_count")
CONDITIONS = ("testbed", "workload", "shaping")
PROVENANCE = ("testbed", "workload", "workload_version", "shaping", "measured_at", "run_sec", "source")
REMARKS = ("environment", "untrusted", "notes")
DESCRIPTION = (*IDENTITY, *TIMING, *PROVENANCE, *REMARKS)
TEXT_COLUMNS = tuple(column for column in DESCRIPTION if column not in (*TIMING, "run_sec"))

#: Worked out on reading: why a result was excluded, whether a test gave no result, and an export's declarations.
EXCLUDED, FAILED, DECLARATIONS = "excluded", "failed", "declarations"
#: When a row was first added, and when it replaced an earlier form of itself (or 0), in nanoseconds.
BOOKKEEPING = ("added_ns", "revised_ns")
#: No parameter or metric can have one of these names, but for those that `MAY_BE_DECLARED`.
RESERVED = (*DESCRIPTION, EXCLUDED, FAILED, DECLARATIONS, *BOOKKEEPING)
MAY_BE_DECLARED = ("workload", "testbed", "workload_version", *TIMING)
