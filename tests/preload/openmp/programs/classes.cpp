// OpenMP in C++: a region in a static constructor, teams started by several threads, a reduction
// over a class, and exceptions that are caught inside a region.
#include <cstdio>
#include <omp.h>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

using Numbers = std::set<int>;
#pragma omp declare reduction(unite:Numbers : omp_out.insert(omp_in.begin(), omp_in.end()))

static double sum_of_multiples(int factor)
{
    Numbers multiples;
#pragma omp parallel for schedule(dynamic) reduction(unite : multiples)
    for (int number = 1; number < 200; number++) {
        try {
            if (number % factor == 0) {
                throw std::range_error("a multiple");
            }
        } catch (const std::range_error &) {
            multiples.insert(number);
        }
    }
    double sum = 0;
    for (int number : multiples) {
        sum += 1.0 / number;
    }
    return sum;
}

static const double before_main = sum_of_multiples(7);

int main()
{
    std::vector<double> sums(2);
    std::thread other([&] { sums[0] = sum_of_multiples(3); });
    sums[1] = sum_of_multiples(5);
    other.join();
    std::printf("%d threads: %a %a %a\ndone\n", omp_get_max_threads(), before_main, sums[0],
                sums[1]);
}
