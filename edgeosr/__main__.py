from edgeosr.cli.main import main

main()
