dst = src;
dst.surname = src.surname.to_upper();
dst.score = src.correct * 4 - src.wrong;
