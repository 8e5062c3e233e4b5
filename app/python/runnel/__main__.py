from ._programs import run_command_line

run_command_line()
