"""A soak plugin that makes the engine raise for one event id, and makes restarts cheaper."""

import sys

if sys.argv[1:] == ["serve"]:
    from cj_adapters.service.precompiler import Precompiler
    from tests.support.fault_injection import inject_engine_faults

    inject_engine_faults()
    # Each new replica would otherwise compile samplers of sizes that the soak never uses.
    Precompiler.start_compilation = lambda _: None
