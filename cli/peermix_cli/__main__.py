from peermix_cli.main import main

main()
