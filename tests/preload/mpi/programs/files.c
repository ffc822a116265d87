/* Many small nonblocking writes and reads of the file that the argument names. */
#include "common.h"

enum {
    ROUNDS = 1500,
    PIECES = 4
};

/* One at a time: MPICH 4.0 aborts if it is given several of these, with or without lull. */
static void complete(MPI_Request *requests, int count, int round)
{
    for (MPI_Request *request = requests; request < requests + count; request++) {
        for (int done = 0; round % 2 == 0 && !done;) {
            MPI_Test(request, &done, MPI_STATUS_IGNORE);
        }
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
}

static void write_and_read(MPI_File file, int round)
{
    int out[PIECES];
    int in[PIECES];
    MPI_Request requests[PIECES];
    MPI_Offset base = rank * (MPI_Offset)sizeof out;
    for (int piece = 0; piece < PIECES; piece++) {
        out[piece] = round + piece;
        (round % 3 == 0 ? MPI_File_iwrite_at_all
                        : MPI_File_iwrite_at)(file, base + piece * (MPI_Offset)sizeof *out,
                                              &out[piece], 1, MPI_INT, &requests[piece]);
    }
    complete(requests, PIECES, round);
    MPI_File_iread_at(file, base, in, PIECES, MPI_INT, requests);
    complete(requests, 1, round);
    require(digest(in, sizeof in) == digest(out, sizeof out),
            "the file does not hold what was written");
}

int main(int argc, char **argv)
{
    start(MPI_THREAD_SINGLE);
    MPI_File file;
    require(argc > 1 && MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR,
                                      MPI_INFO_NULL, &file) == MPI_SUCCESS,
            "it cannot open the file");
    for (int round = 0; round < ROUNDS; round++) {
        write_and_read(file, round);
    }
    MPI_File_close(&file);
    print_line("done");
    MPI_Finalize();
    return 0;
}
