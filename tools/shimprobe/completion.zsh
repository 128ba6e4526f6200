#compdef shimprobe
_arguments -S \
    '--json[answer in JSON]' \
    {-v,--verbose}'[show every candidate and every reason]' \
    '--cuda[ask for a program built for this CUDA]:version:(10.0 10.1 10.2 11 12 13)' \
    '--cudnn[ask for a program built for this cuDNN]:version:(7 8 9)' \
    '--root[read the system under this directory]:directory:_directories' \
    '--system[with check: which libraries of an archive]:system:(linux windows)' \
    '--print-env[with run: print the environment]' \
    {-h,--help}'[show the usage]' \
    '--version[show the version]' \
    '1:command:(check diff run selftest)' \
    '*:file:_files'
