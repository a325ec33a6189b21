from ntk_spectra.main import main

main()
