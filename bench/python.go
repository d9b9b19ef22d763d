package main

import "fmt"

func pythonJob(name, job string) side {
	return side{name, []string{
		*python, "bench/python_jobs.py", *dataDir, job,
		"dalang.tmp=" + *dataDir, "dalang.state=off", "spark.driver.memory=" + heap, "spark.serializer=" + kryo,
	}}
}

func pythonWordCount(t *table) {
	prepare("wordcount", 1)
	prepare("wordcount", 10)
	m := measureAgreeing(pythonJob("dalang", "local"), pythonJob("dalang", "spark"), pySpark(), pythonJob("a loop", "loop"))
	t.fasterBy("python-wordcount", m[0], "PySpark", m[2], 2)
	t.fasterBy("python-wordcount", m[0], "a plain loop", m[3], 1)
	t.fasterBy("python-wordcount, on Spark", m[1], "PySpark", m[2], 1)
}

func pythonStart(t *table) {
	seconds := measure(pythonJob("dalang", "tiny"))[0].Seconds
	t.add("python-start", "", "", fmt.Sprintf("%.2f s from the import", seconds), seconds < 0.5, "under 0.5")
}

func pythonRows(t *table) {
	const most = 1.5
	job := func(name, job string) side {
		return side{name, []string{*python, "bench/python_rows.py", *dataDir, job}}
	}
	for _, end := range []string{"collect", "write"} {
		m := measureAgreeing(job("dalang", end), job("a loop", end+"-loop"))
		ratio := m[0].Seconds / m[1].Seconds
		result := fmt.Sprintf("%.2f times as long", ratio)
		t.add("python-rows, "+end, m[0], "a plain loop "+m[1].String(), result, ratio <= most, fmt.Sprint("at most ", most))
	}
}
