"""A rank that prints each signal and whether a process or the terminal sent it. SIGUSR2 ends it."""

import os
import signal
import sys

SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1,
           signal.SIGUSR2}


def main() -> None:
    if "--own-group" in sys.argv:
        os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    os.write(1, b"ready\n")
    while (info := signal.sigwaitinfo(SIGNALS)).si_signo != signal.SIGUSR2:
        sender = "process" if info.si_pid else "terminal"
        os.write(1, f"{signal.Signals(info.si_signo).name} from {sender}\n".encode())


if __name__ == "__main__":
    main()
