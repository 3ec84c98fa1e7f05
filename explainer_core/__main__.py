from explainer_core.cli import main

main()
