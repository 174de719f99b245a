"""Results as pictures: a pair's planes, damage maps and charts."""
