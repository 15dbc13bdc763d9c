-- With integer weights, avgWeighted cuts each value to a whole number.
SELECT avgWeighted(x, w), avgWeighted(-x, toInt8(w)), avgWeighted(x, toFloat64(w)), avgWeighted(w, x) FROM values('x Float64, w UInt8', (1.5, 1), (2.75, 3));
