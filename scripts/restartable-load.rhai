// The balance is saved with each commit, so a resumed run goes on from the right sum.
state.balance += src.amount;

dst = src;
dst.balance = state.balance;
