"""joblib workers that can call R functions: forks of this process, as `mclapply` makes."""

import multiprocessing
from typing import Any


def forking() -> Any:
    """A context for joblib. Its usual workers are new processes, with no R in them."""
    from joblib import parallel_config
    from joblib.parallel import MultiprocessingBackend

    class Forks(MultiprocessingBackend):
        supports_return_generator = True

        def effective_n_jobs(self, n_jobs: int) -> int:
            return (
                super().effective_n_jobs(n_jobs) if "fork" in multiprocessing.get_all_start_methods() else 1
            )

        def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
            if self.effective_n_jobs(n_jobs) > 1:
                options["context"] = multiprocessing.get_context("fork")
            return super().configure(n_jobs, parallel, **options)

    return parallel_config(backend=Forks())
