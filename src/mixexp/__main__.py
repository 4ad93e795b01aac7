from mixexp.cli.main import main

main(prog_name="mixexp")
