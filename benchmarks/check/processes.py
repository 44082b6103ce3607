"""Work in another process, which may hang, crash or spoil its CUDA context."""

import contextlib
import multiprocessing
import time

import psutil


def stop(pid):
    """End a process of ours, and those that it started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in (*parent.children(recursive=True), parent):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _send_all(connection, generator, args):
    for value in generator(*args):
        connection.send(value)


def last_value(generator, args, seconds):
    """What a generator last yielded within the time, or None; and why it ended early, or ""."""
    context, deadline = multiprocessing.get_context("spawn"), time.monotonic() + seconds
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_send_all, args=(theirs, generator, args))
    process.start()
    theirs.close()
    value = None
    try:
        with ours, contextlib.suppress(EOFError):
            while ours.poll(max(deadline - time.monotonic(), 0)):
                value = ours.recv()
        process.join(max(deadline - time.monotonic(), 0))
        if process.is_alive():
            return value, f"stopped after {seconds:.0f} s"
        return value, f"its process ended with code {process.exitcode}" if process.exitcode else ""
    finally:
        if process.is_alive():
            stop(process.pid)
        process.join()
