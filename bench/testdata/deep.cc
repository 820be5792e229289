// The twin of loop.c for a deep value, with the same arguments. It has one function and one thread.
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <map>

struct Limits { int version = 3; std::map<int, long> byUser; };
struct Session { long id = 7; Limits *limits; };
struct Request { int method = 1; Session *session; };

__attribute__((noipa)) long leaf(long a) { return a; }

// Starts with a push, which the kernel emulates.
__attribute__((noipa, nocf_check)) long serve(Request *request, long n) { return leaf(request->method) + n; }

int main(int, char **argv)
{
	Limits limits;
	for (int user = 0; user < 16; user++)
		limits.byUser[user] = 100 + user;
	Session session{7, &limits};
	Request request{1, &session};
	auto start = std::chrono::steady_clock::now();
	for (long i = 0, calls = std::atol(argv[2]); i < calls; i++)
		serve(&request, i);
	std::ofstream(argv[4]) << std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}
