// Containers and algorithms, for their inlined code.
#include <algorithm>
#include <map>
#include <vector>

int main(int argc, char **)
{
	std::vector<int> numbers;
	unsigned state = argc;
	for (int i = 0; i < 40; i++) {
		state = state * 1103515245 + 12345;
		numbers.push_back(int(state >> 20) - 2000);
	}
	std::vector<int> copy = numbers;
	std::sort(numbers.begin(), numbers.end());
	std::stable_sort(copy.begin(), copy.end(), [](int a, int b) { return a % 7 < b % 7; });
	std::map<int, long> sums;
	for (int n : copy)
		sums[n % 5] += n;
	return sums.empty() || !std::binary_search(numbers.begin(), numbers.end(), copy[3]);
}
