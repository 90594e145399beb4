"""Calls every operator with hostile arguments. Only a result or an exception may follow.

targets.py lists what is called, recipes.py and scenarios.py give plausible arguments, and
mutations.py spoils them. calls.py writes a call as a line of Python, which harness.py runs and
judges. worker.py makes rounds of calls, and supervisor.py outlives the workers that they kill.
"""
