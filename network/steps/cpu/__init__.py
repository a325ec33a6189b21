"""The compiled step on the CPU, and the threads that share one run."""
