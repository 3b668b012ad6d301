from flotdose_adapters.cli.main import main

main(prog_name="flotdose")
