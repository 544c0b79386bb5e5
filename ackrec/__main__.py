from ackrec.cli.main import main

main()
