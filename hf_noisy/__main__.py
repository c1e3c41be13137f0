"""`python -m hf_noisy`."""

from .cli import main

raise SystemExit(main())
